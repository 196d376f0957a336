/* The GPU's work is spans on the tracks of its queues, and entries of GPU_SERIES. */
#ifndef JUDDER_CAPTURE_MODEL_GPU_MODEL_H
#define JUDDER_CAPTURE_MODEL_GPU_MODEL_H

/* The name of a span and an entry without a length, where work was submitted whose time is unknown. */
#define LABEL_NOT_MEASURED "[not measured]"

#endif
