"""What each word in a table of scores means, and which way is better."""

HIGHER, LOWER, NEAR_ZERO = "higher is better", "lower is better", "nearer 0 is better"
TERMS = {
    "PCC": (HIGHER, "Pearson's correlation, from -1 to 1. It ignores any offset or stretch of the predictions."),
    "MAE": (LOWER, "Mean absolute error: how far a prediction is from the truth on average, in points of the scale."),
    "ICC": (HIGHER, "Intraclass correlation ICC(3,1), for consistency. 1 is perfect. It ignores a constant offset."),
    "ICC absolute": (HIGHER, "ICC(2,1), for absolute agreement. An offset counts against it."),
    "CCC": (HIGHER, "Lin's concordance correlation. 1 is perfect, and a constant answer gets 0."),
    "Bias": (NEAR_ZERO, "The mean of prediction minus truth. Above 0, the model overrates."),
    "Lower limit": (
        NEAR_ZERO,
        "With the upper limit, Bland and Altman's limits of agreement, allowing for repeated measures of each person. "
        "About 95% of errors lie between them, if errors are roughly normal. A subject mean has none.",
    ),
    "Upper limit": (NEAR_ZERO, ""),
    "AUC": (
        HIGHER,
        "Area under the ROC curve for truths at or above the threshold. 1 is perfect, and 0.5 is guessing.",
    ),
    "Sensitivity": (HIGHER, "Of the pairs whose truth is at or above the threshold, the share predicted to be."),
    "Specificity": (HIGHER, "Of the pairs whose truth is below the threshold, the share predicted to be."),
    "Share found": (HIGHER, "Of the true episodes in which a face was seen, the share that a predicted one overlaps."),
    "False an hour": (LOWER, "Predicted episodes in which no label reaches the threshold, per hour of labelled face."),
    "MAE minus the best guess's": (
        "below 0 is better",
        "The trivial guesses never look at the face: they always answer zero, or the mean or the median of the "
        "training labels. The best is the one with the lowest MAE on these people.",
    ),
    "Verdict on MAE": ("", "It is 'not clearly' so where the interval of the difference includes 0."),
    "Results": ("", "How many of the row's runs finished. Its figures leave out the others' test subjects."),
    "frame": ("", "One pair of truth and prediction for each frame with a face and a label."),
    "window": ("", "One pair for each run of 64 frames: its highest truth and its highest prediction."),
    "video": ("", "One pair for each video: its highest truth and its highest prediction."),
    "bag": ("", "One pair for each labelled interval: its label and its highest prediction."),
    "pooled": ("", "Over everyone's pairs together, so people with more video count for more."),
    "subject mean": ("", "Worked out for each person and then averaged, so everyone counts the same."),
    "undefined": ("", "The data cannot give this figure, as with a correlation for someone who was never in pain."),
}
