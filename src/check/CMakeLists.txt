judder_layer(check
  SOURCES batches.c budget.c budget_name.c budget_text.c check.c finding.c frame_walk.c growth.c inference.c
          regressions.c shared_tree.c suspects.c
  USES analysis formats)
