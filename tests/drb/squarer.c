/* A C client for the Ruby tests: it takes one job, and writes its result. */
#include <ramie.h>
#include <ramie/remote.h>

#include <stdlib.h>

int main(int count, char **arguments)
{
    ramie_space *space;
    if (count != 2 || ramie_space_connect(&space, arguments[1]) < 0)
        return EXIT_FAILURE;
    int64_t number;
    double real;
    int error = ramie_space_take(
        space, RAMIE_TUPLE(ramie_symbol("square"), &number, RAMIE_MAP("\xc3\xa9", &real)),
        RAMIE_FOREVER);
    if (!error)
        error = ramie_space_write(space,
                                  RAMIE_TUPLE("squared", number * number,
                                              RAMIE_MAP(ramie_symbol("real"), real * real),
                                              ramie_bytes("\xff", 1), ramie_nil()),
                                  RAMIE_FOREVER);
    ramie_space_free(space);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
