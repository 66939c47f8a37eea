typedef struct @name@ {
    @data@;
    int64_t shape[@rank@];
    int64_t strides[@rank@];
} @name@;

/** A contiguous array in C order. */
KCC_HELPER @name@ @maker@(@data@, @extents@) {
    @name@ view = {data, {@shape@}, {@strides@}};
    return view;
}
