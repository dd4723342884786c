"""Models that classify B-mode images and outline their lesions, in five-fold cross-validation."""
