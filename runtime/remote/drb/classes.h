/* Ruby's Module#===, for the classes whose ancestry is known without loading anything. */
#pragma once

#include "remote/drb/marshal.h"

/* Whether the value is an instance of the class or module `name`. `object` is its unpacked form if
 * it is a blob of Ruby's, else NULL. */
bool ramie_ruby_is_instance(const ramie_value *value, const ramie_ruby *object,
                            const ramie_ruby *name);

/* Whether it is an exception that a bare `rescue` is known to let through. */
bool ramie_ruby_escapes_rescue(const ramie_ruby *exception);
