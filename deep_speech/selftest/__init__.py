"""Checks of the devices and the loader, before a long run."""
