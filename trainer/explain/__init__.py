"""Why a model gave its scores: Grad-CAM on faces, and each action unit's share."""
