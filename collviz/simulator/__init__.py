"""Messages as flows that share links, and the engine that plays them."""
