"""Who is stronger: matches, scores, comparisons and ratings."""
