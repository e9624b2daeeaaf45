"""The recipes, each a few changes to its parent."""
