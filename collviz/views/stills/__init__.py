"""Still pictures: `picture` turns any moment into shapes, `pages` adds the words, and `paint` draws them."""
