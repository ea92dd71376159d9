"""Each metric's one declaration, and the code that measures, pools and contrasts them all."""
