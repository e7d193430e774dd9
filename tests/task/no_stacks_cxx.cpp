/* The C++ part of no_stacks.c. */
#include "support/scenario.h"

#include <ramie.hpp>

SCENARIO(closure_of_a_child_with_no_stack_is_destroyed)
{
    ramie_spawn_options large{};
    large.stack_size = RAMIE_MAX_STACK_SIZE;
    auto work = [&] {
        /* Its destruction waits, which only a fiber may. */
        bool destroyed = false;
        std::shared_ptr<bool> owned(&destroyed, [](bool *flag) { *flag = ramie_sleep(1) == 0; });
        ramie::scope scope;
        scope.spawn([owned = std::move(owned)] { CHECK(!owned); }, large);
        int error = 0;
        try {
            scope.close();
        } catch (const std::system_error &thrown) {
            error = thrown.code().value();
        }
        CHECK_EQ(error, ENOMEM);
        CHECK(destroyed);
    };
    ramie::spawn(work, large).join();
}
