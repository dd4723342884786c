"""Every rule against leaks: from a source's identity, to its group, to the group's split."""
