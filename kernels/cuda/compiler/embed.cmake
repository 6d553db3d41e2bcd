# cmake -DROOT=dir -DFILES=a;b -DOUTPUT=file -P embed.cmake: defines EmbeddedHeaders().
set(entries "")
foreach(path IN LISTS FILES)
  file(READ ${path} text)
  file(RELATIVE_PATH name ${ROOT} ${path})
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"kernels/cuda/compiler/embedded_headers.h\"

std::span<const arrayd::kernels::cuda::Header> arrayd::kernels::cuda::EmbeddedHeaders() {
  static constexpr Header kHeaders[] = {
${entries}  };
  return kHeaders;
}
")
