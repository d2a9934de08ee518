/* shop_slower: shop, with a render_page that takes six times as long: 60% of its time. */
#define RENDER_STEPS 6
#include "shop.c" // NOLINT(bugprone-suspicious-include): another build of the same program
