/* Ruby's objects as the space's values, and back.
 *
 * Objects that Ruby finds equal become equal values, so that the space's own matching and indexes
 * serve Ruby's templates. That forgets encodings, subclasses and sharing; where a tuple has any,
 * its Marshal stream travels as the attachment, and Ruby gets that back. */
#pragma once

#include "remote/drb/marshal.h"

#include <ramie/tuple.h>

/* Ready once `arena` is set and the rest zeroed. */
typedef struct ramie_ruby_mapper {
    ramie_drb_arena *arena;
    unsigned depth;
    bool in_key;
    bool has_forgotten; /* the values alone would not give the objects back */
} ramie_ruby_mapper;

/* The value lives in the arena. Returns -ELOOP or the arena's error. */
int ramie_ruby_to_value(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *value);

/* Makes a list of an Array or a Struct, and a map of a Hash, with `convert` for each element; a
 * Rinda::Tuple or Template stands for what it holds. Also returns RAMIE_DRB_NOT_A_TUPLE and
 * RAMIE_DRB_BAD_KEY. */
int ramie_ruby_to_fields(ramie_ruby_mapper *mapper, ramie_ruby *tuple, ramie_fields *fields,
                         int (*convert)(ramie_ruby_mapper *, ramie_ruby *, ramie_value *));

/* Makes `*tuple` the Array or Hash that Rinda would store for it. Returns 1 if that is another
 * object than was sent, else 0, RAMIE_DRB_NOT_A_TUPLE or the arena's error. */
int ramie_ruby_unwrap_tuple(ramie_drb_arena *arena, ramie_ruby **tuple);

/* The `detail` of a string, list or map that was an instance of the subclass with this name. */
uint16_t ramie_ruby_subclass_mark(const ramie_ruby *name);

/* The object that a string, symbol, bytes or blob stands for. NULL for other kinds, for a blob that
 * is not Ruby's, and when the arena fails. */
ramie_ruby *ramie_ruby_unpack(ramie_drb_arena *arena, const ramie_value *value);

/* Write the next object of a stream. */
void ramie_marshal_value(ramie_marshal *out, ramie_value value);
void ramie_marshal_tuple(ramie_marshal *out, const ramie_tuple *tuple);
