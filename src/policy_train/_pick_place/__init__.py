"""Trains the bundled policy `g2_pick_place`: python -m policy_train._pick_place --out FOLDER."""
