"""Load, save, names, scopes, selections and the networkx view."""
