"""Results as text, JSON, HTML and charts: plain values in, text out."""
