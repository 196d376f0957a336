#ifndef JUDDER_API_KIT_CAPTURE_H
#define JUDDER_API_KIT_CAPTURE_H

#include "capture/read/reader.h"

struct judder_capture {
    struct capture *capture;
};

#endif
