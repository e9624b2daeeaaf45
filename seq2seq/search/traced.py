"""A model's searches as graphs, each traced once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from deep_speech.core.model import LanguageModel
from deep_speech.core.recipe import Search


def traced_searches(run: Callable, *signature: Any) -> Callable[[Search, LanguageModel | None], Callable]:
    """From a search and an LM to the graph of `run(search, lm, *inputs)`, whose inputs have `signature`."""
    graphs: dict[tuple[Search, int], Callable] = {}

    def graph_of(search: Search, lm: LanguageModel | None) -> Callable:
        key = search, id(lm)  # the graph keeps its LM alive, so no other takes that id
        if key not in graphs:
            graphs[key] = tf.function(partial(run, search, lm), list(signature), autograph=False)
        return graphs[key]

    return graph_of
