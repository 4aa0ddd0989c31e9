"""What a shop's platform has said of each product and order, to judge its next delivery by."""
