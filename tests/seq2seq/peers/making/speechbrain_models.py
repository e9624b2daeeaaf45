"""SpeechBrain's modules, wired as its LibriSpeech recipes wire them, but tiny and without dropout."""

import torch
from bayestorch.distributions import get_log_scale_normal, get_softplus_inv_scale_normal
from bayestorch.nn import VariationalPosteriorModule
from making.common import CLASSES
from speechbrain.decoders import S2SRNNBeamSearcher, S2STransformerBeamSearcher
from speechbrain.lobes.models.convolution import ConvolutionFrontEnd
from speechbrain.lobes.models.CRDNN import CRDNN
from speechbrain.lobes.models.RNNLM import RNNLM
from speechbrain.lobes.models.transformer.TransformerASR import TransformerASR
from speechbrain.lobes.models.transformer.TransformerLM import TransformerLM
from speechbrain.nnet import RNN, losses
from speechbrain.nnet.attention import PositionalwiseFeedForward
from speechbrain.nnet.embedding import Embedding
from speechbrain.nnet.linear import Linear


class Crdnn(torch.nn.ModuleList):
    bands, ctc_weight = 40, 0.5

    def __init__(self, rnn, dense_blocks, projection):
        encoder = CRDNN(
            input_shape=[None, None, self.bands],
            dropout=0.0,
            cnn_blocks=2,
            cnn_channels=(3, 4),
            cnn_kernelsize=(3, 3),
            inter_layer_pooling_size=(2, 2),
            time_pooling=True,
            time_pooling_size=4,
            using_2d_pooling=False,
            rnn_class=getattr(RNN, rnn),
            rnn_layers=2,
            rnn_neurons=10,
            rnn_bidirectional=True,
            dnn_blocks=dense_blocks,
            dnn_neurons=12,
            use_rnnp=projection,
            projection_dim=-1,
        )
        decoder = RNN.AttentionalRNNDecoder(
            "gru", "location", 14, 14, num_layers=1, enc_dim=12, input_size=6, channels=3, kernel_size=5
        )
        ctc, classifier = Linear(CLASSES, input_size=12), Linear(CLASSES, input_size=14)
        super().__init__([encoder, Embedding(CLASSES, 6), decoder, ctc, classifier])
        self.changes = [
            "model.convolutions=[{channels: 3}, {channels: 4}]",
            *("model.encoder_layers=2", "model.rnn_size=10", "model.width=12", "model.embedding_size=6"),
            *("model.decoder_size=14", "model.location_channels=3", "model.location_reach=5"),
        ]

    @property
    def heads(self):
        """The CTC layer and the decoder's output layer."""
        return self[3], self[4]

    def forward(self, features, tokens):
        memory = self[0](features)
        return memory, self[2](self[1](tokens), memory, torch.ones(len(memory)))[0]

    def losses(self, ctc, decoded, tokens, targets):
        """`tokens` and `targets` are each padded ids and relative lengths."""
        return (
            losses.ctc_loss(ctc, tokens[0], torch.ones(len(ctc)), tokens[1], blank_index=0),
            losses.nll_loss(decoded, *targets, label_smoothing=0.1),
        )

    def searcher(self, **options):
        return S2SRNNBeamSearcher(self[1], self[2], self[4], using_max_attn_shift=True, **options)


class TransformerFamily(torch.nn.ModuleList):
    bands, ctc_weight = 80, 0.3

    def __init__(self, encoder, attention, smoothing):
        blocks = [(3, 5, 2, False), (4, 5, 2, False), (4, 1, 1, True)]
        if encoder != "transformer":
            blocks = [(4, 3, 2, False), (3, 3, 2, False)]
        channels, kernels, strides, shortcuts = zip(*blocks, strict=True)
        front_end = ConvolutionFrontEnd(
            (8, 10, self.bands),
            num_blocks=len(blocks),
            num_layers_per_block=1,
            out_channels=channels,
            kernel_sizes=kernels,
            strides=strides,
            residuals=shortcuts,
            dropout=0.0,
        )
        body = TransformerASR(
            CLASSES,
            input_size=20 * channels[-1],
            d_model=16,
            nhead=2,
            num_encoder_layers=2,
            num_decoder_layers=2,
            d_ffn=24,
            dropout=0.0,
            activation=torch.nn.GELU,
            encoder_module=encoder,
            attention_type=attention,
            kernel_size=7,
            csgu_linear_units=20,
            normalize_before=True,
            causal=False,
        )
        super().__init__([front_end, body, Linear(CLASSES, input_size=16), Linear(CLASSES, input_size=16)])
        self.smoothing = smoothing
        described = (f"{{channels: {c}, kernel: {k}, stride: {s}, shortcut: {r}}}" for c, k, s, r in blocks)
        self.changes = [
            f"model.convolutions=[{', '.join(described).lower()}]",
            *("model.width=16", "model.encoder_layers=2", "model.decoder_layers=2"),
            *("model.decoder_feed_forward=24", "model.kernel_size=7", "model.gating_size=20"),
            f"model.feed_forward={64 if encoder == 'branchformer' else 24}",
        ]

    @property
    def heads(self):
        return self[3], self[2]

    def forward(self, features, tokens):
        return self[1](self[0](features), tokens, torch.ones(len(features)))

    def losses(self, ctc, decoded, tokens, targets):
        return (
            losses.ctc_loss(ctc, tokens[0], torch.ones(len(ctc)), tokens[1], 0, reduction="batchmean"),
            losses.kldiv_loss(decoded, *targets, label_smoothing=self.smoothing, reduction="batchmean"),
        )

    def searcher(self, **options):
        return S2STransformerBeamSearcher([self[1], self[2]], using_eos_threshold=False, **options)


class BayesSpeech(TransformerFamily):
    def vary(self):
        """Wraps the Transformer as the recipe does. Its weights vary too little to change an output."""
        networks = [module for module in self[1].modules() if isinstance(module, PositionalwiseFeedForward)]
        varied = [weight for network in networks for weight in network.parameters()]
        means = torch.nn.utils.parameters_to_vector(varied)
        prior, posterior = (
            get_log_scale_normal(varied),
            get_softplus_inv_scale_normal(varied, requires_grad=True),
        )
        self[1] = VariationalPosteriorModule(self[1], *prior, *posterior, varied)
        self[1].posterior_loc.copy_(means)
        self[1].posterior_softplus_inv_scale.copy_(means - 16)
        self[1].cpu()  # rebuilds the distribution from those two


def rnn_lm():
    return RNNLM(CLASSES, embedding_dim=6, dropout=0.0, rnn_neurons=12, dnn_neurons=10, return_hidden=True)


def transformer_lm():
    return TransformerLM(CLASSES, 16, 4, 2, d_ffn=20, dropout=0.0, activation=torch.nn.GELU)
