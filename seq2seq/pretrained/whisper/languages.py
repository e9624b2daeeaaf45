"""The languages of the multilingual checkpoints, by code or by English name."""

from collections.abc import Collection

from deep_speech.core.errors import InputError
from deep_speech.core.registry import suggestion

# A code, then its names. Whisper's code for Javanese is jw, where ISO 639 has jv.
_TABLE = """
af afrikaans; am amharic; ar arabic; as assamese; az azerbaijani; ba bashkir; be belarusian; bg bulgarian;
bn bengali, bangla; bo tibetan; br breton; bs bosnian; ca catalan, valencian; cs czech; cy welsh; da danish;
de german; el greek; en english; es spanish, castilian; et estonian; eu basque; fa persian, farsi; fi finnish;
fo faroese; fr french; gl galician; gu gujarati; ha hausa; haw hawaiian; he hebrew; hi hindi; hr croatian;
ht haitian creole, haitian; hu hungarian; hy armenian; id indonesian; is icelandic; it italian; ja japanese;
jw javanese, jv; ka georgian; kk kazakh; km khmer; kn kannada; ko korean; la latin; lb luxembourgish;
ln lingala; lo lao; lt lithuanian; lv latvian; mg malagasy; mi maori; mk macedonian; ml malayalam;
mn mongolian; mr marathi; ms malay; mt maltese; my burmese, myanmar; ne nepali; nl dutch, flemish; nn nynorsk;
no norwegian, nb; oc occitan; pa punjabi; pl polish; ps pashto; pt portuguese; ro romanian, moldovan;
ru russian; sa sanskrit; sd sindhi; si sinhala, sinhalese; sk slovak; sl slovenian, slovene; sn shona;
so somali; sq albanian; sr serbian; su sundanese; sv swedish; sw swahili; ta tamil; te telugu; tg tajik;
th thai; tk turkmen; tl tagalog, filipino; tr turkish; tt tatar; uk ukrainian; ur urdu; uz uzbek;
vi vietnamese; yi yiddish; yo yoruba; yue cantonese; zh chinese, mandarin
"""
_NAMES = {
    code: names.split(", ") for code, names in (entry.split(None, 1) for entry in _TABLE.strip().split(";"))
}


def language_code(given: str, known: Collection[str], model: str) -> str:
    """One of the `known` codes, for a code such as `pt`, a tag such as `pt-BR`, or a name."""
    codes = {name: code for code, names in _NAMES.items() for name in (code, *names)}
    codes |= {code: code for code in known}
    wanted = given.strip().lower()
    code = codes.get(wanted) or codes.get(wanted.replace("_", "-").partition("-")[0])
    if code and code in known:
        return code
    if code:
        mend = (
            "Use a multilingual checkpoint." if len(known) == 1 else "Name a related language that it knows."
        )
        raise InputError(f"{model} does not know {language_name(code)}. {mend}")
    choices = [language_name(code).lower() for code in known]
    raise InputError(f"{model} knows no language called {given!r}. {suggestion(wanted, choices)}")


def language_name(code: str) -> str:
    return _NAMES[code][0].title() if code in _NAMES else code
