/* The files of this folder as one page, in two texts. embed.cmake makes them during the build. */
#pragma once

extern const unsigned char page_before_data[];
extern const unsigned char page_after_data[];
