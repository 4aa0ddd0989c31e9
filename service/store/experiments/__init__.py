"""Who took part in each experiment, in which variant, and what they went on to buy."""
