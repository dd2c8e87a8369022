"""One function for each rule. Its arguments are the rule's inputs, outputs and settings, by name."""
