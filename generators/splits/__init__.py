"""Every rule against leaks between splits. Each kind of dataset takes the same three steps.

1. **Identity**: who or what a source is. The result is pairs of sources that are one picture or
   one person. `photo_copies` and `scan_copies` find them from the pixels, and `people` and
   `patients` from names and tables.
2. **Group**: `groups` joins the sources that a chain of pairs links. It also gives new sources
   the place that an earlier version of the dataset gave to their group.
3. **Split**: whole groups are dealt out by `assignment` (in the recipe's shares), `folds`
   (stratified by class), `blocks` (along a stack of slices) or `named` (as the files say).
   The numbers of rows play no part in this step.

Two rules decide the doubtful cases. When in doubt, group: joining two people by mistake costs a
little balance, and parting one person invalidates the test score. When the files cannot tell,
stop and name the option that answers.
"""
