"""What lists were served, seen and clicked, and the carts and sales that they led to."""
