"""The default model: a frozen, pretrained backbone under a small head for classes and masks."""
