#include "remote/drb/fault.h"

#include "remote/problem.h"

#include <stdio.h>

typedef struct exception {
    int error;
    const char *class_name, *message;
} exception;

static const exception exceptions[] = {
    {RAMIE_DRB_NO_METHOD, "NoMethodError", "undefined method"},
    {RAMIE_DRB_NO_OBJECT, "RangeError", "the reference names no object of this server"},
    {RAMIE_DRB_ARITY, "ArgumentError", "wrong number of arguments for"},
    {RAMIE_DRB_TOO_MANY_ARGUMENTS, "DRb::DRbConnError", "too many arguments"},
    {RAMIE_DRB_NOT_A_TUPLE, "NoMethodError", "a tuple or template must be an Array or a Hash"},
    {RAMIE_DRB_BAD_KEY, "Rinda::InvalidHashTupleKey", "Rinda::InvalidHashTupleKey"},
    {RAMIE_DRB_BAD_INDEX, "TypeError", "the index of an Array tuple must be an Integer"},
    {RAMIE_DRB_NO_INDEX, "IndexError", "index outside of the tuple"},
    {RAMIE_DRB_NO_KEY, "KeyError", "key not found"},
    {RAMIE_DRB_NOT_A_TIME, "FloatDomainError", "NaN"},
    {RAMIE_DRB_NO_BLOCK, "LocalJumpError", "no block given"},
    {RAMIE_DRB_EXPIRED, "Rinda::RequestExpiredError", "Rinda::RequestExpiredError"},
    {RAMIE_DRB_CANCELED, "Rinda::RequestCanceledError", "Rinda::RequestCanceledError"},
    {RAMIE_DRB_CROWDED, "Rinda::RindaError", "too many watchers, renewers or changed entries"},
    {RAMIE_DRB_MISSED, "Rinda::RindaError", "the watcher was full, and has missed events here"},
    {RAMIE_DRB_BAD_REGEXP, "RegexpError", "the server cannot compile this regular expression"},
    {RAMIE_DRB_LARGE_REGEXP, "RegexpError", "regular expression beyond the limit of size or depth"},
    {RAMIE_DRB_SLOW_REGEXP, "RegexpError", "regular expression beyond the limit of work"},
    {RAMIE_DRB_INVALID_TEXT, "ArgumentError", "regex match on invalid byte sequence"},
    {RAMIE_DRB_INCOMPATIBLE_TEXT, "Encoding::CompatibilityError",
     "incompatible encoding regexp match"},
    {RAMIE_DRB_BAD_URI, "DRb::DRbBadURI", "a call-back needs a druby://HOST:PORT reference"},
    {RAMIE_DRB_UNREACHABLE, "DRb::DRbConnError",
     "a call-back got no answer; it goes only to the address that the request came from, so the "
     "client's DRb service must listen there"},
    {RAMIE_DRB_HUNG_UP, "DRb::DRbConnError", "the server is stopping, or the client hung up"},
    {-ECANCELED, "DRb::DRbConnError", "the server is stopping"},
    {-EPIPE, "DRb::DRbConnError", "the server is stopping"},
    {-EMSGSIZE, "DRb::DRbConnError", "too large packet: beyond the server's limit of frame size"},
    {-EBADMSG, "ArgumentError", "malformed request or Marshal data"},
    {-ELOOP, "ArgumentError", "objects nested beyond the server's limit of depth"},
    {-E2BIG, "ArgumentError", "beyond the server's limit of size, with shared objects expanded"},
    {-ENOBUFS, "Rinda::RindaError", "the server has reached its limit of buffered bytes"},
    {-EINVAL, "ArgumentError", "not a valid tuple or template"},
    {-ENOTSUP, "NotImplementedError", "this space's store cannot evaluate that template"},
};

enum {
    LONGEST_SUBJECT = 80
};

void ramie_drb_write_exception(ramie_marshal *out, int error, const ramie_ruby *subject)
{
    char message[256];
    exception chosen = {error, "Rinda::RindaError", NULL};
    for (size_t i = 0; i < RAMIE_COUNT_OF(exceptions); i++)
        if (exceptions[i].error == error)
            chosen = exceptions[i];
    if (!chosen.message)
        chosen.message = ramie_error_text(error);
    if (subject && ramie_ruby_is_ascii(subject) &&
        (error == RAMIE_DRB_NO_METHOD || error == RAMIE_DRB_ARITY)) {
        int shown = subject->size < LONGEST_SUBJECT ? (int)subject->size : LONGEST_SUBJECT;
        snprintf(message, sizeof message, "%s `%.*s'", chosen.message, shown, subject->as.bytes);
        chosen.message = message;
    }
    ramie_drb_write_error(out, chosen.class_name, chosen.message);
}

void ramie_drb_write_error(ramie_marshal *out, const char *class_name, const char *message)
{
    ramie_marshal_open(out, RAMIE_RUBY_OBJECT);
    ramie_marshal_name(out, class_name);
    ramie_marshal_count(out, 2);
    ramie_marshal_name(out, "mesg");
    ramie_marshal_text(out, RAMIE_RUBY_STRING, RAMIE_RUBY_UTF8, message, strlen(message));
    /* The client walks the backtrace without looking whether there is one. */
    ramie_marshal_name(out, "bt");
    ramie_marshal_open(out, RAMIE_RUBY_ARRAY);
    ramie_marshal_count(out, 0);
}
