/* Serves a space to Ruby's DRb as a Rinda::TupleSpace. */
#pragma once

#include "remote/service.h"

RAMIE_HIDDEN extern const ramie_protocol ramie_drb_protocol;
