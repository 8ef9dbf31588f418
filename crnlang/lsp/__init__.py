"""The language server. `analysis` and `queries` know the language, and `server` knows the protocol."""
