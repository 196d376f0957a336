#ifndef JUDDER_KIT_CAPTURE_H
#define JUDDER_KIT_CAPTURE_H

#include "capture/reader.h"

struct judder_capture {
    struct capture *capture;
};

#endif
