typedef struct @name@ {
    @data@;
} @name@;

static inline @name@ @maker@(@data@) {
    @name@ view = {data};
    return view;
}
