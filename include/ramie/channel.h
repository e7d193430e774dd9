/* Channels: queues of fixed-size items, which are copied in and out.
 *
 * Items arrive in the order sent, and senders and receivers that wait are served in the order in
 * which they came. A receiver sees all that the sender wrote before it sent. */
#ifndef RAMIE_CHANNEL_H
#define RAMIE_CHANNEL_H

#include <ramie/select.h>

RAMIE_BEGIN_DECLS

typedef struct ramie_chan ramie_chan;

/* As a capacity: a send never waits, and memory follows the number of items held. */
#define RAMIE_UNBOUNDED SIZE_MAX

/* Makes a channel that holds up to `capacity` items. With capacity 0, each send waits for its
 * receiver. `item_size` may be 0. Returns -EOVERFLOW if that many bytes cannot be addressed, or
 * -ENOMEM. */
RAMIE_API int ramie_chan_new(ramie_chan **chan, size_t item_size, size_t capacity);

/* Frees the channel and the items in it; accepts NULL. It aborts if someone is waiting on it. A
 * receiver may free it on getting the last item, or -EPIPE, before that send or close returns. */
RAMIE_API void ramie_chan_free(ramie_chan *chan);

/* Sends a copy of `*item`, waiting for room. Returns 0 or, with nothing sent: -EPIPE (closed),
 * -ETIMEDOUT, -ECANCELED, -EINVAL (no item) or -ENOMEM (only if unbounded). */
RAMIE_API int ramie_chan_send(ramie_chan *chan, const void *item, ramie_time deadline);

/* Moves the oldest item to `*item`, or drops it if `item` is NULL, waiting for one. Returns 0 or,
 * with `*item` untouched: -EPIPE (closed and empty), -ETIMEDOUT or -ECANCELED. */
RAMIE_API int ramie_chan_recv(ramie_chan *chan, void *item, ramie_time deadline);

/* Sends an array of `count` items, at most INT_MAX, waiting for room as often as need be; other
 * senders' items may come between them. Returns how many were sent, which is fewer if an error of
 * ramie_chan_send() stopped it, or that error if none was. */
RAMIE_API int ramie_chan_send_many(ramie_chan *chan, const void *items, size_t count,
                                   ramie_time deadline);

/* Waits for one item, then takes as many as are there, up to `room`. Returns how many, or an error
 * of ramie_chan_recv(), or -EINVAL if `room` is 0. */
RAMIE_API int ramie_chan_recv_many(ramie_chan *chan, void *items, size_t room, ramie_time deadline);

/* Ends sending: waiting and later sends return -EPIPE, and so do receives once they have drained
 * what is left. Returns 0, or -EPIPE if it was closed already. */
RAMIE_API int ramie_chan_close(ramie_chan *chan);

/* The items held, not counting those of waiting senders, and whether it has been closed. */
RAMIE_API size_t ramie_chan_length(ramie_chan *chan);
RAMIE_API bool ramie_chan_is_closed(ramie_chan *chan);

/* As given to ramie_chan_new(). */
RAMIE_API size_t ramie_chan_capacity(const ramie_chan *chan);
RAMIE_API size_t ramie_chan_item_size(const ramie_chan *chan);

/* ramie_chan_send() and ramie_chan_recv() as cases of select. `*item` is read or written when the
 * case takes effect. With `chan` NULL the case is never ready. */
RAMIE_API ramie_case ramie_case_send(ramie_chan *chan, const void *item);
RAMIE_API ramie_case ramie_case_recv(ramie_chan *chan, void *item);

RAMIE_END_DECLS

#endif
