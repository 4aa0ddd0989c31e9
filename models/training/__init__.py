"""From a shop's tables to a bundle: the stages of training, and the promotion gate."""
