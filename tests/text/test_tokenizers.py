import io
import random

import pytest
import sentencepiece

from deep_speech.core.errors import InputError
from deep_speech.core.recipe import Tokens
from deep_speech.text import tokenizers
from deep_speech.text.subwords import Subwords
from deep_speech.text.tokenizers import spellings, train_tokenizer

LAYOUTS = ["shared", "separate", "espnet"]


def random_texts(letters="abcdefghij'", count=200, seed=0):
    rng = random.Random(seed)
    words = ["".join(rng.choices(letters, k=rng.randint(1, 9))) for _ in range(80)]
    return [" ".join(rng.choices(words, k=rng.randint(1, 8))) for _ in range(count)]


def stock_model(texts, **options):
    """With SentencePiece's defaults, as the reference toolkits train it."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=model, minloglevel=2, **{"vocab_size": 50} | options
    )
    return model.getvalue(), sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", ["characters", "unigram", "bpe"])
def test_every_kind_gives_back_its_text_without_special_classes(kind, layout, capfd):
    # Unicode's compatibility form, SentencePiece's default, would rewrite several of these.
    texts = [*random_texts("abCßﬁ²ｘ中é'"), "<unk> a </s>"]
    tokenizer = train_tokenizer(texts, Tokens("data", kind=kind, size=60, layout=layout, longest_piece=3))
    last, specials = tokenizer.size - 1, (tokenizer.blank, tokenizer.start, tokenizer.end)
    shared = (last,) * 3 if kind == "characters" else (0, 0, 0)
    assert specials == {"shared": shared, "separate": (0, 1, 2), "espnet": (0, last, last)}[layout]
    assert kind == "characters" or tokenizer.size == 60
    spelt = spellings(tokenizer)
    assert max(len(spelling.decode()) for spelling in spelt) <= 3
    for text in texts:
        ids = tokenizer.encode(text)
        assert not {*ids} & {*specials}
        assert tokenizer.decode([*specials, *ids, *specials]) == text
        assert b"".join(spelt[index] for index in ids).decode().strip() == text
    assert tokenizer.unknown("ab я▁ я") == ["я", "▁"]
    with pytest.raises(InputError, match=r"U\+044F"):
        tokenizer.encode("aя")
    assert capfd.readouterr() == ("", "")


def test_ids_follow_the_reference_toolkits():
    texts = random_texts("ABCDEFGHIJ'")
    model, stock = stock_model(texts)
    pieces = [stock.id_to_piece(index) for index in range(3, 50)]
    listed = ["<blank>", "<unk>", *random.Random(0).sample(pieces, len(pieces)), "<sos/eos>"]
    shared, separate, espnet = (Subwords(model, layout) for layout in LAYOUTS)
    reordered = Subwords(model, "espnet", listed)
    for text in texts:
        assert shared.encode(text) == separate.encode(text.lower()) == stock.encode(text)
        assert espnet.encode(text) == [index - 1 for index in stock.encode(text)]
        assert reordered.encode(text) == [listed.index(piece) for piece in stock.encode(text, out_type=str)]
        assert reordered.decode(reordered.encode(text.lower())) == text
    assert espnet.size == 50


def test_a_model_that_does_not_fit_its_layout_or_list_is_refused():
    model, _ = stock_model(random_texts(), bos_id=-1, eos_id=-1)
    with pytest.raises(InputError, match="needs class 1"):
        Subwords(model, "separate")
    with pytest.raises(InputError, match="'zz' is no piece"):
        Subwords(model, "espnet", ["<blank>", "<unk>", "a", "zz", "<sos/eos>"])
    for damaged in (b"", b"junk", model[:100]):
        with pytest.raises(InputError, match="not a SentencePiece model"):
            Subwords(damaged, "shared")


def test_pieces_that_are_bytes_join_into_characters():
    tokenizer = Subwords(stock_model(random_texts(), vocab_size=300, byte_fallback=True)[0], "separate")
    assert tokenizer.decode(tokenizer.encode("ab 中é")) == "ab 中é"


def test_a_size_that_the_text_cannot_fill_shrinks_and_one_that_it_overflows_is_refused(caplog):
    tokenizer = train_tokenizer(random_texts(), Tokens(kind="unigram"))
    assert f"5,000 tokens, so the tokenizer has {tokenizer.size}" in caplog.text
    for layout, least in zip(LAYOUTS, (13, 15, 15), strict=True):
        assert train_tokenizer(random_texts(), Tokens(kind="bpe", size=least, layout=layout)).size == least
        with pytest.raises(InputError, match=f"need {least} classes"):
            train_tokenizer(random_texts(), Tokens(kind="bpe", size=least - 1, layout=layout))
    for kind in ("characters", "unigram"):
        with pytest.raises(InputError, match="no words"):
            train_tokenizer([""], Tokens("data", kind=kind))


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_a_sample_is_bounded_keeps_rare_characters_and_ignores_order(kind, monkeypatch):
    monkeypatch.setattr(tokenizers, "MAX_SAMPLE_CHARACTERS", 3000)
    texts = [*random_texts(count=2000), *(f"a{rare}" for rare in "абвгдежз"), *["a b"] * 5000]
    assert 1000 < sum(map(len, tokenizers._sample(texts))) <= 3000 + 8
    tokenizer = train_tokenizer(iter(texts), Tokens(kind=kind, size=60))
    assert not tokenizer.unknown(" ".join(texts))
    assert tokenizer == train_tokenizer(
        random.Random(1).sample(texts, len(texts)), Tokens(kind=kind, size=60)
    )


def test_one_long_line_teaches_what_its_sentences_do():
    texts, tokens = random_texts(count=500), Tokens(kind="bpe", size=80)
    assert train_tokenizer([" ".join(texts)], tokens).symbols == train_tokenizer(texts, tokens).symbols
