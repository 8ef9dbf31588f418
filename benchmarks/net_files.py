"""A BioNetGen `.net` file as `.crn` text."""

import crnlang


def net_to_crn(path):
    return crnlang.load(path).text
