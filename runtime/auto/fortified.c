/* The forms that _FORTIFY_SOURCE calls. libc's own go to the kernel without passing the plain ones.
 * A buffer that is too small is left for libc to report. */
#include "auto/interpose.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* libc declares them only in a fortified build. */
RAMIE_INTERPOSED ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
RAMIE_INTERPOSED ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags);
RAMIE_INTERPOSED ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
                                        struct sockaddr *address, socklen_t *address_size);
RAMIE_INTERPOSED int __poll_chk(struct pollfd *entries, nfds_t count, int timeout, size_t room);
RAMIE_INTERPOSED int __ppoll_chk(struct pollfd *entries, nfds_t count,
                                 const struct timespec *timeout, const sigset_t *mask, size_t room);

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room)
{
    return size <= room ? read(fd, buffer, size) : RAMIE_NEXT(__read_chk)(fd, buffer, size, room);
}

ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags)
{
    return size <= room ? recv(fd, buffer, size, flags)
                        : RAMIE_NEXT(__recv_chk)(fd, buffer, size, room, flags);
}

ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
                       struct sockaddr *address, socklen_t *address_size)
{
    if (size <= room)
        return recvfrom(fd, buffer, size, flags, address, address_size);
    return RAMIE_NEXT(__recvfrom_chk)(fd, buffer, size, room, flags, address, address_size);
}

int __poll_chk(struct pollfd *entries, nfds_t count, int timeout, size_t room)
{
    return count <= room / sizeof *entries ? poll(entries, count, timeout)
                                           : RAMIE_NEXT(__poll_chk)(entries, count, timeout, room);
}

int __ppoll_chk(struct pollfd *entries, nfds_t count, const struct timespec *timeout,
                const sigset_t *mask, size_t room)
{
    if (count <= room / sizeof *entries)
        return ppoll(entries, count, timeout, mask);
    return RAMIE_NEXT(__ppoll_chk)(entries, count, timeout, mask, room);
}
