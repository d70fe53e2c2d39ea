"""How a fitted map goes on where its training rows end."""
