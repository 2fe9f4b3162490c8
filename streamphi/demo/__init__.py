"""`streamphi demo`: a simulated packaging line, with a broker and a daemon of its own."""
