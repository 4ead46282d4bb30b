"""What a running product does from time to time: retraining, rolling back, correcting and reporting."""
