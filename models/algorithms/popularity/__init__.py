"""How often each product was chosen: ever, lately, and in the days before any moment."""
