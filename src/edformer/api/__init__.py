"""HTTP: the routes, their bodies, the middleware and the page."""
