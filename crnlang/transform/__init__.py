"""Passes from one network to another."""

from crnlang.transform.fold import fold_constants

__all__ = ["fold_constants"]
