"""The formats that `inference.exporting` writes, and how it checks them."""
