"""Quality and speed with several objectives, beside pymoo and QDax."""
