"""For each mistake: what happened, and a question that leads to the fix without giving it."""

# Mistakes of understanding.
CONCEPTS = {
    "no_max_shift": (
        "The exponential was taken of the raw scores.",
        "What could you subtract from every score in a row, so that no exponent is above 0?",
    ),
    "wrong_axis": (
        "A reduction ran across the rows, not along each one.",
        "Each row is independent. Which dimension should a maximum or a sum remove?",
    ),
    "dropped_tail_columns": (
        "The last, partly filled tile was left out.",
        "If the length is not a multiple of the tile size, how many tiles do you need? What does `//` give?",
    ),
    "dropped_tail_rows": (
        "The last rows belong to no block.",
        "If N is not a multiple of BLOCK_N, how many blocks do you need for N rows? What does `//` give?",
    ),
    "zero_padding": (
        "Columns past the end of the row were counted as 0.",
        "Which padding value changes neither a maximum nor a sum of exponentials?",
    ),
    "missing_rescale": (
        "Sums shifted by different maxima were added without rescaling.",
        "A sum of exp(x - old maximum) has to become a sum of exp(x - new maximum). By what factor?",
    ),
    "per_tile_normalisation": (
        "A tile's weights were written before the rest of its row had been seen.",
        "A weight needs the sum of the whole row. At what point in your code is that sum final?",
    ),
    "mixed_log_bases": (
        "Base 2 and base e were mixed.",
        "exp(x) = exp2(x · log2(e)), and log2 undoes exp2. Which base is each of your values in?",
    ),
    "uninitialised_read": (
        "A value was read before anything had written it.",
        "New memory holds whatever was there before. What should this hold before its first use?",
    ),
    "stale_tile": (
        "The second pass wrote one tile's weights again and again.",
        "When the first pass ends, which scores does your tile hold? Which scores does each step of the second need?",
    ),
    "data_race": (
        "Steps that run at the same time depend on each other.",
        "The iterations of `T.Parallel` run in no order, on different threads. Which loop, or which reduction, "
        "carries a value from one step to the next?",
    ),
    "merge_overflow": (
        "The merge shifted by the newest tile's maximum, even when an earlier one was larger.",
        "After a large score, the old exponent is large and positive. Which shift keeps both exponents at most 0?",
    ),
    "masked_tile_nan": (
        "A tile that is all -inf gave NaN, because -inf - (-inf) is NaN.",
        "While the maximum is still -inf, every weight so far is 0. What could you shift by in that case?",
    ),
    "finite_sentinel": (
        "The running state starts from a finite number, and very low scores are below it.",
        "What should the maximum be before the first score? Which value is below every finite score?",
    ),
    "cancellation": (
        "Digits were lost because the scores are large.",
        "x - m is exact when the two are close, but x · log2(e) and m + log(s) are rounded at the size of x. "
        "Which operation should come first? Which two numbers should stay separate?",
    ),
    "low_precision_sum": (
        "A sum was kept in a 16-bit type.",
        "Once a sum is large, a small term is lost in rounding. Which type should hold the running sum?",
    ),
}

# Slips of one token. Each is named only where a change of that kind, on the reported line, mends the answer.
SLIPS = {
    "wrong_index": (
        "An index points at the wrong element.",
        "Take the indices on this line one at a time. Which element should each one reach?",
    ),
    "missing_offset": (
        "A position lacks an offset.",
        "A position in the whole tensor is where the piece starts, plus the position inside the piece. "
        "Where does this piece start?",
    ),
    "off_by_one": (
        "A position or a count is off by one.",
        "Write down the first value and the last that this line should reach. Which does it reach?",
    ),
    "wrong_comparison": (
        "A condition is true for the wrong values.",
        "Try this line's condition on a value below the boundary, on it, and above it. Which should pass?",
    ),
    "swapped_operands": (
        "Two values are in each other's place.",
        "Read this line beside the formula. Where does the order matter?",
    ),
    "wrong_variable": (
        "A line uses one value where it needs another.",
        "Say what each name on this line holds at that moment. Which is not the one that the step needs?",
    ),
    "wrong_operator": (
        "Values are combined by the wrong operation.",
        "Read this line beside the formula, one sign at a time. Where do they differ?",
    ),
    "wrong_constant": (
        "A constant has the wrong value.",
        "What is each constant on this line for? Which value does that job?",
    ),
    "wrong_function": (
        "A step applies the wrong function.",
        "Say in words what this step should compute. Is that what this line's functions do?",
    ),
    "missing_term": (
        "A formula lacks one of its parts.",
        "Read this line beside the formula. Which part of the formula has no match here?",
    ),
    "wrong_size": (
        "A loop, a grid, a slice or a buffer has the wrong size.",
        "What does each size on this line count? How many of those are there?",
    ),
    "wrong_option": (
        "An option of a reduction or of `T.gemm` has the wrong setting.",
        "Which options does this call take, and what does each do by default? Which does this step need?",
    ),
    "wrong_dtype": (
        "A value has the wrong type.",
        "Which values must this hold, and to how many digits? Can its type hold them?",
    ),
}

# What the simulator, or tracing, saw happen. The cause may lie on another line.
SYMPTOMS = {
    "unwritten_output": (
        "Part of the result was never written.",
        "Which block, and which step of which loop, should write the first missing element?",
    ),
    "out_of_bounds": (
        "A line reaches past the edge of a buffer.",
        "What are the first and the last position that this line reaches? Which positions does the buffer have?",
    ),
    "unread_input": (
        "Part of an input was never read, though the result depends on it.",
        "Which block, and which step of which loop, should read the first of those elements?",
    ),
    "unused_value": (
        "A value never reaches the result.",
        "Which step of the formula needs this value? What does that step use in your kernel?",
    ),
    "constant_under_if": (
        "A plain number was assigned under an `if`, and TileLang used it whatever the condition.",
        "Your Python runs once, before the kernel does, and it runs every branch. Which tools choose or hold "
        "a value while the kernel runs?",
    ),
}

WORDING = {**CONCEPTS, **SLIPS, **SYMPTOMS}

# A `data_race` whose rivals are blocks.
BETWEEN_BLOCKS = (
    "Two blocks use one place in global memory, and one of them changes it.",
    "No barrier reaches from one block to another. Which place could each block have to itself?",
)
