"""Why a model gave its scores: the places of a face that raised them, and each action unit's share."""
