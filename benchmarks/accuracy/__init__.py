"""EdFormer beside LightGBM, logistic regression and Elo, on every real log."""
