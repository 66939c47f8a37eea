typedef struct @name@ {
    @data@;
} @name@;

KCC_HELPER @name@ @maker@(@data@) {
    @name@ view = {data};
    return view;
}
