"""What only JupyterLite needs."""
