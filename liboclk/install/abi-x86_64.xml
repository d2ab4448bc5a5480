<abi-corpus version='2.1' architecture='elf-amd-x86_64' soname='liboclk.so.1'>
  <elf-function-symbols>
    <elf-symbol name='oclk_array' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_axpy' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_batch' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_bincount' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_blas_matrix' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_blas_vector' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_buffer_create' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_buffer_read' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_buffer_write' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_apply' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_array' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_assign' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_begin' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_bitcast' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_element' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_end' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_float' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_fold' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_int' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_let' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_name' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_neutral' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_number' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_range' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_repeat' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_require' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_result' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_return' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_scalar' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_tuple' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_type_parameter' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_build_var' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_builder_create' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_builder_finish' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_builder_release' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_builder_text' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_cache_check' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_cache_load' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_cache_load_memory' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_cache_save_programs' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_context_create' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_context_device' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_context_open' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_context_opencl' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_context_release' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_convolve' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_device_find' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_device_list' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_dot' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_einsum' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_enqueue' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_exclusive_scan' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_f32' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_f64' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_gemm' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_gemv' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_histogram' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_i32' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_i64' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_kernel_einsum' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_kernel_from_builder' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_kernel_parse' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_kernel_release' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_kernel_standard' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_layer_norm' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_matrix' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_nrm2' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_permute' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_plan_create' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_plan_enqueue' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_plan_origin' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_plan_release' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_plan_scratch_bytes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_plan_setting' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_reduce' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_scalar' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_scan' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_softmax' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_transposed' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_tune' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_type_size' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_vector' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='oclk_version' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='../liboclk/front/builder.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <type-decl name='long int' size-in-bits='64' id='95e97e5e'/>
    <typedef-decl name='__int64_t' type-id='95e97e5e' id='0c9942d2'/>
    <typedef-decl name='__uint32_t' type-id='f0981eeb' id='62f1140c'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <typedef-decl name='oclk_builder' type-id='7388718a' id='fa17889f'/>
    <typedef-decl name='oclk_value' type-id='8f92235e' id='c64f48a9'/>
    <typedef-decl name='size_t' type-id='f0981eec' id='b59d7dce'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eeb'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eec'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='c64f48a9' const='yes' id='06d21d99'/>
    <pointer-type-def type-id='06d21d99' size-in-bits='64' id='6fc4c0c9'/>
    <pointer-type-def type-id='fa17889f' size-in-bits='64' id='c1b4f558'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='oclk_build_int' mangled-name='oclk_build_int' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_int'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='9da381c4' name='value'/>
      <return type-id='c64f48a9'/>
    </function-decl>
    <function-decl name='oclk_build_float' mangled-name='oclk_build_float' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_float'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='a0eb0f08' name='value'/>
      <return type-id='c64f48a9'/>
    </function-decl>
    <function-decl name='oclk_build_number' mangled-name='oclk_build_number' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_number'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='text'/>
      <return type-id='c64f48a9'/>
    </function-decl>
    <function-decl name='oclk_build_name' mangled-name='oclk_build_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_name'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='name'/>
      <return type-id='c64f48a9'/>
    </function-decl>
    <function-decl name='oclk_build_element' mangled-name='oclk_build_element' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_element'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='array'/>
      <parameter type-id='6fc4c0c9' name='subscripts'/>
      <parameter type-id='b59d7dce' name='count'/>
      <return type-id='c64f48a9'/>
    </function-decl>
    <function-decl name='oclk_build_apply' mangled-name='oclk_build_apply' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_apply'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='operation'/>
      <parameter type-id='6fc4c0c9' name='operands'/>
      <parameter type-id='b59d7dce' name='count'/>
      <return type-id='c64f48a9'/>
    </function-decl>
    <function-decl name='oclk_build_bitcast' mangled-name='oclk_build_bitcast' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_bitcast'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='type'/>
      <parameter type-id='c64f48a9' name='value'/>
      <return type-id='c64f48a9'/>
    </function-decl>
    <function-decl name='oclk_build_tuple' mangled-name='oclk_build_tuple' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_tuple'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='6fc4c0c9' name='parts'/>
      <parameter type-id='b59d7dce' name='count'/>
      <return type-id='c64f48a9'/>
    </function-decl>
    <function-decl name='oclk_build_range' mangled-name='oclk_build_range' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_range'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='index'/>
      <parameter type-id='c64f48a9' name='lo'/>
      <parameter type-id='c64f48a9' name='hi'/>
      <return type-id='c64f48a9'/>
    </function-decl>
    <function-decl name='oclk_build_fold' mangled-name='oclk_build_fold' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_fold'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='op'/>
      <parameter type-id='c64f48a9' name='value'/>
      <parameter type-id='6fc4c0c9' name='ranges'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='c64f48a9' name='condition'/>
      <return type-id='c64f48a9'/>
    </function-decl>
    <function-decl name='oclk_build_begin' mangled-name='oclk_build_begin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_begin'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='kind'/>
      <parameter type-id='80f4b756' name='name'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_type_parameter' mangled-name='oclk_build_type_parameter' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_type_parameter'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='name'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_scalar' mangled-name='oclk_build_scalar' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_scalar'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='name'/>
      <parameter type-id='80f4b756' name='type'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_array' mangled-name='oclk_build_array' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_array'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='mark'/>
      <parameter type-id='80f4b756' name='name'/>
      <parameter type-id='80f4b756' name='type'/>
      <parameter type-id='6fc4c0c9' name='dimensions'/>
      <parameter type-id='b59d7dce' name='rank'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_result' mangled-name='oclk_build_result' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_result'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='80f4b756' name='type'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_neutral' mangled-name='oclk_build_neutral' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_neutral'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='c64f48a9' name='value'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_end' mangled-name='oclk_build_end' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_end'>
      <parameter type-id='c1b4f558' name='builder'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_assign' mangled-name='oclk_build_assign' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_assign'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='c64f48a9' name='target'/>
      <parameter type-id='80f4b756' name='op'/>
      <parameter type-id='c64f48a9' name='value'/>
      <parameter type-id='6fc4c0c9' name='ranges'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='c64f48a9' name='condition'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_let' mangled-name='oclk_build_let' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_let'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='c64f48a9' name='names'/>
      <parameter type-id='6fc4c0c9' name='ranges'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='c64f48a9' name='value'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_var' mangled-name='oclk_build_var' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_var'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='c64f48a9' name='names'/>
      <parameter type-id='c64f48a9' name='value'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_repeat' mangled-name='oclk_build_repeat' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_repeat'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='c64f48a9' name='range'/>
      <parameter type-id='c64f48a9' name='condition'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_require' mangled-name='oclk_build_require' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_require'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='c64f48a9' name='condition'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_build_return' mangled-name='oclk_build_return' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_build_return'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='c64f48a9' name='value'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <class-decl name='oclk_builder' is-struct='yes' visibility='default' is-declaration-only='yes' id='7388718a'/>
  </abi-instr>
  <abi-instr address-size='64' path='../liboclk/front/module.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='16000' id='8e38acd7'>
      <subrange length='2000' type-id='f0981eec' id='f1d2158f'/>
    </array-type-def>
    <enum-decl name='oclk_status' id='95c324e6'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='OCLK_OK' value='0'/>
      <enumerator name='OCLK_ERROR_ARGUMENT' value='1'/>
      <enumerator name='OCLK_ERROR_SOURCE' value='2'/>
      <enumerator name='OCLK_ERROR_SETTING' value='3'/>
      <enumerator name='OCLK_ERROR_UNSUPPORTED' value='4'/>
      <enumerator name='OCLK_ERROR_NO_DEVICE' value='5'/>
      <enumerator name='OCLK_ERROR_OPENCL' value='6'/>
      <enumerator name='OCLK_ERROR_MEMORY' value='7'/>
      <enumerator name='OCLK_ERROR_FILE' value='8'/>
      <enumerator name='OCLK_ERROR_INTERNAL' value='9'/>
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='95e97e5f'/>
    <class-decl name='oclk_error' size-in-bits='16384' is-struct='yes' visibility='default' id='11161983'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='status' type-id='9e27ecda' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='opencl_code' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='line' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='column' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='reserved' type-id='85c64d26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='message' type-id='8e38acd7' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5f' id='33f57a65'/>
    <typedef-decl name='__uint64_t' type-id='f0981eec' id='8910171f'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='oclk_error' type-id='11161983' id='fb98371e'/>
    <typedef-decl name='oclk_status' type-id='95c324e6' id='9e27ecda'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='256' id='85c64d26'>
      <subrange length='4' type-id='f0981eec' id='16fe7105'/>
    </array-type-def>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <qualified-type-def type-id='fa17889f' const='yes' id='05deb08f'/>
    <pointer-type-def type-id='05deb08f' size-in-bits='64' id='e29013bf'/>
    <pointer-type-def type-id='fb98371e' size-in-bits='64' id='8e74a9f3'/>
    <function-decl name='oclk_builder_create' mangled-name='oclk_builder_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_builder_create'>
      <return type-id='c1b4f558'/>
    </function-decl>
    <function-decl name='oclk_builder_release' mangled-name='oclk_builder_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_builder_release'>
      <parameter type-id='c1b4f558' name='builder'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_builder_finish' mangled-name='oclk_builder_finish' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_builder_finish'>
      <parameter type-id='c1b4f558' name='builder'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_builder_text' mangled-name='oclk_builder_text' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_builder_text'>
      <parameter type-id='e29013bf' name='builder'/>
      <return type-id='80f4b756'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../liboclk/runtime/arg.c' language='LANG_C11'>
    <enum-decl name='oclk_arg_kind' id='4f7917e3'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='OCLK_ARG_SCALAR' value='1'/>
      <enumerator name='OCLK_ARG_ARRAY' value='2'/>
    </enum-decl>
    <enum-decl name='oclk_type' id='442ae794'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='OCLK_F64' value='1'/>
      <enumerator name='OCLK_F32' value='2'/>
      <enumerator name='OCLK_F16' value='3'/>
      <enumerator name='OCLK_BF16' value='4'/>
      <enumerator name='OCLK_F8E4M3' value='5'/>
      <enumerator name='OCLK_F8E5M2' value='6'/>
      <enumerator name='OCLK_I64' value='7'/>
      <enumerator name='OCLK_U64' value='8'/>
      <enumerator name='OCLK_I32' value='9'/>
      <enumerator name='OCLK_U32' value='10'/>
      <enumerator name='OCLK_I16' value='11'/>
      <enumerator name='OCLK_U16' value='12'/>
      <enumerator name='OCLK_I8' value='13'/>
      <enumerator name='OCLK_U8' value='14'/>
      <enumerator name='OCLK_BOOL' value='15'/>
      <enumerator name='OCLK_C64' value='16'/>
      <enumerator name='OCLK_C128' value='17'/>
    </enum-decl>
    <type-decl name='float' size-in-bits='32' id='a6c45d85'/>
    <array-type-def dimensions='1' type-id='9da381c4' size-in-bits='512' id='e9d3a943'>
      <subrange length='8' type-id='f0981eec' id='56e0c0b1'/>
    </array-type-def>
    <class-decl name='oclk_arg' size-in-bits='1664' is-struct='yes' visibility='default' id='437feac9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='920a983f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='type' type-id='6b0c6b50' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='rank' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='flags' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='buffer' type-id='4878dc77' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='offset' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='extents' type-id='e9d3a943' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='strides' type-id='e9d3a943' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='value' type-id='92a46553' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='reserved' type-id='85c64d26' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='oclk_arg' type-id='437feac9' id='903742a4'/>
    <typedef-decl name='oclk_arg_kind' type-id='4f7917e3' id='920a983f'/>
    <typedef-decl name='oclk_type' type-id='442ae794' id='6b0c6b50'/>
    <type-decl name='unsigned char' size-in-bits='8' id='002ac4a6'/>
    <array-type-def dimensions='1' type-id='002ac4a6' size-in-bits='128' id='92a46553'>
      <subrange length='16' type-id='f0981eec' id='848d0938'/>
    </array-type-def>
    <pointer-type-def type-id='15abe9ef' size-in-bits='64' id='4878dc77'/>
    <qualified-type-def type-id='9da381c4' const='yes' id='f07b7694'/>
    <pointer-type-def type-id='f07b7694' size-in-bits='64' id='505bed1a'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <class-decl name='_cl_mem' is-struct='yes' visibility='default' is-declaration-only='yes' id='15abe9ef'/>
    <function-decl name='oclk_type_size' mangled-name='oclk_type_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_type_size'>
      <parameter type-id='6b0c6b50' name='type'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='oclk_scalar' mangled-name='oclk_scalar' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_scalar'>
      <parameter type-id='6b0c6b50' name='type'/>
      <parameter type-id='eaa32e2f' name='value'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_f32' mangled-name='oclk_f32' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_f32'>
      <parameter type-id='a6c45d85' name='value'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_f64' mangled-name='oclk_f64' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_f64'>
      <parameter type-id='a0eb0f08' name='value'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_i32' mangled-name='oclk_i32' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_i32'>
      <parameter type-id='3ff5601b' name='value'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_i64' mangled-name='oclk_i64' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_i64'>
      <parameter type-id='9da381c4' name='value'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_array' mangled-name='oclk_array' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_array'>
      <parameter type-id='4878dc77' name='buffer'/>
      <parameter type-id='6b0c6b50' name='type'/>
      <parameter type-id='95e97e5f' name='rank'/>
      <parameter type-id='505bed1a' name='extents'/>
      <parameter type-id='505bed1a' name='strides'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_vector' mangled-name='oclk_vector' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_vector'>
      <parameter type-id='4878dc77' name='buffer'/>
      <parameter type-id='6b0c6b50' name='type'/>
      <parameter type-id='9da381c4' name='length'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_matrix' mangled-name='oclk_matrix' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_matrix'>
      <parameter type-id='4878dc77' name='buffer'/>
      <parameter type-id='6b0c6b50' name='type'/>
      <parameter type-id='9da381c4' name='rows'/>
      <parameter type-id='9da381c4' name='columns'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_transposed' mangled-name='oclk_transposed' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_transposed'>
      <parameter type-id='903742a4' name='array'/>
      <return type-id='903742a4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../autotune/tune.c' language='LANG_C11'>
    <class-decl name='oclk_tune_options' size-in-bits='256' is-struct='yes' visibility='default' id='bae64ce0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='budget_seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='progress' type-id='4a9b7936' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='progress_data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='oclk_tune_progress' size-in-bits='576' is-struct='yes' visibility='default' id='d2b7f781'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='elapsed_seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='budget_seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='candidates' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='setting' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='failure' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='best_setting' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='best_seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='default_seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='oclk_tune_result' size-in-bits='256' is-struct='yes' visibility='default' id='3091b547'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='default_seconds' type-id='a0eb0f08' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='candidates' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='was_stopped' type-id='3ff5601b' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='oclk_tune_options' type-id='bae64ce0' id='fd76f84f'/>
    <typedef-decl name='oclk_tune_progress' type-id='d2b7f781' id='8360f434'/>
    <typedef-decl name='oclk_tune_result' type-id='3091b547' id='f54d3dc2'/>
    <qualified-type-def type-id='fd76f84f' const='yes' id='24528e1f'/>
    <pointer-type-def type-id='24528e1f' size-in-bits='64' id='62f5dd6f'/>
    <qualified-type-def type-id='8360f434' const='yes' id='89cda724'/>
    <pointer-type-def type-id='89cda724' size-in-bits='64' id='fcbdfb0a'/>
    <pointer-type-def type-id='37dc88ac' size-in-bits='64' id='4a9b7936'/>
    <pointer-type-def type-id='f54d3dc2' size-in-bits='64' id='d0fe40df'/>
    <function-decl name='oclk_tune' mangled-name='oclk_tune' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_tune'>
      <parameter type-id='fe325840' name='kernel'/>
      <parameter type-id='410d6e7a' name='args'/>
      <parameter type-id='b59d7dce' name='arg_count'/>
      <parameter type-id='62f5dd6f' name='options'/>
      <parameter type-id='d0fe40df' name='result'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-type size-in-bits='64' id='37dc88ac'>
      <parameter type-id='fcbdfb0a'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5f'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='../kernels/arrays.c' language='LANG_C11'>
    <enum-decl name='oclk_fold' id='d127d22b'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='OCLK_SUM' value='1'/>
      <enumerator name='OCLK_PROD' value='2'/>
      <enumerator name='OCLK_MIN' value='3'/>
      <enumerator name='OCLK_MAX' value='4'/>
      <enumerator name='OCLK_ARGMIN' value='5'/>
      <enumerator name='OCLK_ARGMAX' value='6'/>
    </enum-decl>
    <typedef-decl name='oclk_fold' type-id='d127d22b' id='5be1dde7'/>
    <qualified-type-def type-id='95e97e5f' const='yes' id='2448a865'/>
    <pointer-type-def type-id='2448a865' size-in-bits='64' id='6d60f45d'/>
    <class-decl name='_cl_command_queue' is-struct='yes' visibility='default' is-declaration-only='yes' id='d42c2e2b'/>
    <class-decl name='_cl_event' is-struct='yes' visibility='default' is-declaration-only='yes' id='aafbd1ee'/>
    <function-decl name='oclk_permute' mangled-name='oclk_permute' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_permute'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='6d60f45d' name='axes'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_reduce' mangled-name='oclk_reduce' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_reduce'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='5be1dde7' name='fold'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_scan' mangled-name='oclk_scan' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_scan'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='5be1dde7' name='fold'/>
      <parameter type-id='95e97e5f' name='axis'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_exclusive_scan' mangled-name='oclk_exclusive_scan' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_exclusive_scan'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='5be1dde7' name='fold'/>
      <parameter type-id='95e97e5f' name='axis'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_bincount' mangled-name='oclk_bincount' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_bincount'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='903742a4' name='key'/>
      <parameter type-id='903742a4' name='count'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_histogram' mangled-name='oclk_histogram' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_histogram'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='a0eb0f08' name='low'/>
      <parameter type-id='a0eb0f08' name='high'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='count'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_softmax' mangled-name='oclk_softmax' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_softmax'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='95e97e5f' name='axis'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_layer_norm' mangled-name='oclk_layer_norm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_layer_norm'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='95e97e5f' name='axis'/>
      <parameter type-id='a0eb0f08' name='epsilon'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='gain'/>
      <parameter type-id='903742a4' name='bias'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../kernels/blas.c' language='LANG_C11'>
    <enum-decl name='oclk_order' id='c43ff094'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='OCLK_ROW_MAJOR' value='101'/>
      <enumerator name='OCLK_COLUMN_MAJOR' value='102'/>
    </enum-decl>
    <enum-decl name='oclk_transpose' id='b7d76b53'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='OCLK_NO_TRANSPOSE' value='111'/>
      <enumerator name='OCLK_TRANSPOSE' value='112'/>
    </enum-decl>
    <typedef-decl name='oclk_order' type-id='c43ff094' id='0b40c290'/>
    <typedef-decl name='oclk_transpose' type-id='b7d76b53' id='d8c743b7'/>
    <class-decl name='_cl_command_queue' is-struct='yes' visibility='default' is-declaration-only='yes' id='d42c2e2c'/>
    <class-decl name='_cl_event' is-struct='yes' visibility='default' is-declaration-only='yes' id='aafbd1ef'/>
    <function-decl name='oclk_blas_matrix' mangled-name='oclk_blas_matrix' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_blas_matrix'>
      <parameter type-id='977296f5' name='buffer'/>
      <parameter type-id='6b0c6b50' name='type'/>
      <parameter type-id='0b40c290' name='order'/>
      <parameter type-id='d8c743b7' name='transpose'/>
      <parameter type-id='9da381c4' name='rows'/>
      <parameter type-id='9da381c4' name='columns'/>
      <parameter type-id='9da381c4' name='offset'/>
      <parameter type-id='9da381c4' name='leading_dimension'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_blas_vector' mangled-name='oclk_blas_vector' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_blas_vector'>
      <parameter type-id='977296f5' name='buffer'/>
      <parameter type-id='6b0c6b50' name='type'/>
      <parameter type-id='9da381c4' name='length'/>
      <parameter type-id='9da381c4' name='offset'/>
      <parameter type-id='9da381c4' name='increment'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_batch' mangled-name='oclk_batch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_batch'>
      <parameter type-id='903742a4' name='array'/>
      <parameter type-id='9da381c4' name='count'/>
      <parameter type-id='9da381c4' name='stride'/>
      <return type-id='903742a4'/>
    </function-decl>
    <function-decl name='oclk_gemm' mangled-name='oclk_gemm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_gemm'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='903742a4' name='alpha'/>
      <parameter type-id='903742a4' name='a'/>
      <parameter type-id='903742a4' name='b'/>
      <parameter type-id='903742a4' name='beta'/>
      <parameter type-id='903742a4' name='c'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_gemv' mangled-name='oclk_gemv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_gemv'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='903742a4' name='alpha'/>
      <parameter type-id='903742a4' name='a'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='beta'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_axpy' mangled-name='oclk_axpy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_axpy'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='903742a4' name='alpha'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_dot' mangled-name='oclk_dot' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_dot'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='903742a4' name='r'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_nrm2' mangled-name='oclk_nrm2' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_nrm2'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='r'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../kernels/convolve.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='9da381c4' size-in-bits='192' id='e9ef7fc0'>
      <subrange length='3' type-id='f0981eec' id='56f209d2'/>
    </array-type-def>
    <class-decl name='oclk_convolve_options' size-in-bits='896' is-struct='yes' visibility='default' id='86bfdd1e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='groups' type-id='9da381c4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='stride' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='dilation' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='padding' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='extra_padding' type-id='e9ef7fc0' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='oclk_convolve_options' type-id='86bfdd1e' id='86350cd1'/>
    <qualified-type-def type-id='86350cd1' const='yes' id='61d857e1'/>
    <pointer-type-def type-id='61d857e1' size-in-bits='64' id='d2923491'/>
    <class-decl name='_cl_command_queue' is-struct='yes' visibility='default' is-declaration-only='yes' id='d42c2e2d'/>
    <class-decl name='_cl_event' is-struct='yes' visibility='default' is-declaration-only='yes' id='aafbd1f0'/>
    <function-decl name='oclk_convolve' mangled-name='oclk_convolve' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_convolve'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='d2923491' name='options'/>
      <parameter type-id='903742a4' name='x'/>
      <parameter type-id='903742a4' name='w'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../kernels/einsum.c' language='LANG_C11'>
    <class-decl name='_cl_command_queue' is-struct='yes' visibility='default' is-declaration-only='yes' id='d42c2e2e'/>
    <class-decl name='_cl_event' is-struct='yes' visibility='default' is-declaration-only='yes' id='aafbd1f1'/>
    <function-decl name='oclk_einsum' mangled-name='oclk_einsum' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_einsum'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='80f4b756' name='subscripts'/>
      <parameter type-id='410d6e7a' name='operands'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='903742a4' name='y'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../liboclk/runtime/context.c' language='LANG_C11'>
    <class-decl name='oclk_context_options' size-in-bits='320' is-struct='yes' visibility='default' id='5c5b13d3'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='flags' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='cache_dir' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='binary_cache_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='record_file' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='cl_context' type-id='1dc21a5d' id='99772d97'/>
    <typedef-decl name='cl_device_id' type-id='a6672b32' id='dc0b631e'/>
    <typedef-decl name='oclk_context' type-id='3da6e4e2' id='206659eb'/>
    <typedef-decl name='oclk_context_options' type-id='5c5b13d3' id='a25804a2'/>
    <pointer-type-def type-id='69ce525d' size-in-bits='64' id='1dc21a5d'/>
    <pointer-type-def type-id='21769944' size-in-bits='64' id='a6672b32'/>
    <qualified-type-def type-id='206659eb' const='yes' id='fa60c37b'/>
    <pointer-type-def type-id='fa60c37b' size-in-bits='64' id='77537883'/>
    <qualified-type-def type-id='a25804a2' const='yes' id='53448372'/>
    <pointer-type-def type-id='53448372' size-in-bits='64' id='6cdac388'/>
    <pointer-type-def type-id='206659eb' size-in-bits='64' id='001e4660'/>
    <pointer-type-def type-id='001e4660' size-in-bits='64' id='79a8a67e'/>
    <class-decl name='_cl_context' is-struct='yes' visibility='default' is-declaration-only='yes' id='69ce525d'/>
    <class-decl name='_cl_device_id' is-struct='yes' visibility='default' is-declaration-only='yes' id='21769944'/>
    <function-decl name='oclk_version' mangled-name='oclk_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_version'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='oclk_context_create' mangled-name='oclk_context_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_context_create'>
      <parameter type-id='99772d97' name='context'/>
      <parameter type-id='dc0b631e' name='device'/>
      <parameter type-id='6cdac388' name='options'/>
      <parameter type-id='79a8a67e' name='result'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_context_release' mangled-name='oclk_context_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_context_release'>
      <parameter type-id='001e4660' name='context'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_context_opencl' mangled-name='oclk_context_opencl' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_context_opencl'>
      <parameter type-id='77537883' name='context'/>
      <return type-id='99772d97'/>
    </function-decl>
    <function-decl name='oclk_context_device' mangled-name='oclk_context_device' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_context_device'>
      <parameter type-id='77537883' name='context'/>
      <return type-id='dc0b631e'/>
    </function-decl>
    <class-decl name='oclk_context' is-struct='yes' visibility='default' is-declaration-only='yes' id='3da6e4e2'/>
  </abi-instr>
  <abi-instr address-size='64' path='../liboclk/runtime/device.c' language='LANG_C11'>
    <pointer-type-def type-id='dc0b631e' size-in-bits='64' id='c2b60f2b'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <class-decl name='_cl_device_id' is-struct='yes' visibility='default' is-declaration-only='yes' id='21769945'/>
    <function-decl name='oclk_device_list' mangled-name='oclk_device_list' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_device_list'>
      <parameter type-id='c2b60f2b' name='devices'/>
      <parameter type-id='b59d7dce' name='capacity'/>
      <parameter type-id='78c01427' name='count'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_device_find' mangled-name='oclk_device_find' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_device_find'>
      <parameter type-id='80f4b756' name='choice'/>
      <parameter type-id='c2b60f2b' name='device'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../liboclk/runtime/einsum.c' language='LANG_C11'>
    <typedef-decl name='oclk_kernel' type-id='63fcf732' id='ca2162cd'/>
    <qualified-type-def type-id='903742a4' const='yes' id='88d24bf4'/>
    <pointer-type-def type-id='88d24bf4' size-in-bits='64' id='410d6e7a'/>
    <pointer-type-def type-id='903742a4' size-in-bits='64' id='cc8f2ff1'/>
    <pointer-type-def type-id='ca2162cd' size-in-bits='64' id='fe325840'/>
    <pointer-type-def type-id='fe325840' size-in-bits='64' id='93412ede'/>
    <class-decl name='oclk_context' is-struct='yes' visibility='default' is-declaration-only='yes' id='3da6e4e3'/>
    <class-decl name='oclk_kernel' is-struct='yes' visibility='default' is-declaration-only='yes' id='63fcf732'/>
    <function-decl name='oclk_kernel_einsum' mangled-name='oclk_kernel_einsum' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_kernel_einsum'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='80f4b756' name='subscripts'/>
      <parameter type-id='410d6e7a' name='operands'/>
      <parameter type-id='b59d7dce' name='count'/>
      <parameter type-id='cc8f2ff1' name='output'/>
      <parameter type-id='93412ede' name='result'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../liboclk/runtime/host.c' language='LANG_C11'>
    <typedef-decl name='cl_command_queue' type-id='ffab62bb' id='a3400861'/>
    <typedef-decl name='cl_mem' type-id='4878dc77' id='977296f5'/>
    <pointer-type-def type-id='d42c2e2f' size-in-bits='64' id='ffab62bb'/>
    <pointer-type-def type-id='a3400861' size-in-bits='64' id='4d3a5a5a'/>
    <pointer-type-def type-id='977296f5' size-in-bits='64' id='dd5ce212'/>
    <class-decl name='_cl_command_queue' is-struct='yes' visibility='default' is-declaration-only='yes' id='d42c2e2f'/>
    <class-decl name='_cl_mem' is-struct='yes' visibility='default' is-declaration-only='yes' id='15abe9f0'/>
    <function-decl name='oclk_context_open' mangled-name='oclk_context_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_context_open'>
      <parameter type-id='80f4b756' name='choice'/>
      <parameter type-id='6cdac388' name='options'/>
      <parameter type-id='79a8a67e' name='result'/>
      <parameter type-id='4d3a5a5a' name='queue'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_buffer_create' mangled-name='oclk_buffer_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_buffer_create'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='b59d7dce' name='bytes'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='dd5ce212' name='result'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_buffer_write' mangled-name='oclk_buffer_write' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_buffer_write'>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='977296f5' name='buffer'/>
      <parameter type-id='b59d7dce' name='bytes'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_buffer_read' mangled-name='oclk_buffer_read' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_buffer_read'>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='977296f5' name='buffer'/>
      <parameter type-id='b59d7dce' name='bytes'/>
      <parameter type-id='eaa32e2f' name='data'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../liboclk/runtime/kernel.c' language='LANG_C11'>
    <pointer-type-def type-id='7388718b' size-in-bits='64' id='c1b4f559'/>
    <class-decl name='oclk_builder' is-struct='yes' visibility='default' is-declaration-only='yes' id='7388718b'/>
    <function-decl name='oclk_kernel_from_builder' mangled-name='oclk_kernel_from_builder' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_kernel_from_builder'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='c1b4f559' name='builder'/>
      <parameter type-id='80f4b756' name='name'/>
      <parameter type-id='93412ede' name='result'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_kernel_parse' mangled-name='oclk_kernel_parse' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_kernel_parse'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='80f4b756' name='source'/>
      <parameter type-id='80f4b756' name='name'/>
      <parameter type-id='93412ede' name='result'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_kernel_standard' mangled-name='oclk_kernel_standard' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_kernel_standard'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='80f4b756' name='name'/>
      <parameter type-id='93412ede' name='result'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_kernel_release' mangled-name='oclk_kernel_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_kernel_release'>
      <parameter type-id='fe325840' name='kernel'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../liboclk/runtime/plan.c' language='LANG_C11'>
    <enum-decl name='oclk_origin' id='88f8aba6'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='OCLK_ORIGIN_DEFAULT' value='1'/>
      <enumerator name='OCLK_ORIGIN_TUNED' value='2'/>
      <enumerator name='OCLK_ORIGIN_GIVEN' value='3'/>
    </enum-decl>
    <class-decl name='oclk_plan_options' size-in-bits='128' is-struct='yes' visibility='default' id='82992549'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='struct_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='setting' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='cl_event' type-id='0bbf1554' id='7ea611ec'/>
    <typedef-decl name='cl_uint' type-id='8f92235e' id='9b16d75c'/>
    <typedef-decl name='oclk_origin' type-id='88f8aba6' id='549cd2ba'/>
    <typedef-decl name='oclk_plan' type-id='7ea631f4' id='de0497ab'/>
    <typedef-decl name='oclk_plan_options' type-id='82992549' id='afd58f62'/>
    <pointer-type-def type-id='aafbd1f2' size-in-bits='64' id='0bbf1554'/>
    <pointer-type-def type-id='7ea611ec' size-in-bits='64' id='ecc6a9f5'/>
    <qualified-type-def type-id='7ea611ec' const='yes' id='8f254e5c'/>
    <pointer-type-def type-id='8f254e5c' size-in-bits='64' id='cdba83c2'/>
    <qualified-type-def type-id='de0497ab' const='yes' id='ebd3f1db'/>
    <pointer-type-def type-id='ebd3f1db' size-in-bits='64' id='2fa5de63'/>
    <qualified-type-def type-id='afd58f62' const='yes' id='865d3112'/>
    <pointer-type-def type-id='865d3112' size-in-bits='64' id='bcb47b28'/>
    <pointer-type-def type-id='de0497ab' size-in-bits='64' id='6f128e82'/>
    <pointer-type-def type-id='6f128e82' size-in-bits='64' id='82369278'/>
    <class-decl name='_cl_command_queue' is-struct='yes' visibility='default' is-declaration-only='yes' id='d42c2e30'/>
    <class-decl name='_cl_event' is-struct='yes' visibility='default' is-declaration-only='yes' id='aafbd1f2'/>
    <class-decl name='_cl_mem' is-struct='yes' visibility='default' is-declaration-only='yes' id='15abe9f1'/>
    <class-decl name='oclk_plan' is-struct='yes' visibility='default' is-declaration-only='yes' id='7ea631f4'/>
    <function-decl name='oclk_enqueue' mangled-name='oclk_enqueue' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_enqueue'>
      <parameter type-id='fe325840' name='kernel'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='410d6e7a' name='args'/>
      <parameter type-id='b59d7dce' name='arg_count'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_plan_create' mangled-name='oclk_plan_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_plan_create'>
      <parameter type-id='fe325840' name='kernel'/>
      <parameter type-id='410d6e7a' name='args'/>
      <parameter type-id='b59d7dce' name='arg_count'/>
      <parameter type-id='bcb47b28' name='options'/>
      <parameter type-id='82369278' name='result'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_plan_release' mangled-name='oclk_plan_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_plan_release'>
      <parameter type-id='6f128e82' name='plan'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='oclk_plan_enqueue' mangled-name='oclk_plan_enqueue' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_plan_enqueue'>
      <parameter type-id='6f128e82' name='plan'/>
      <parameter type-id='a3400861' name='queue'/>
      <parameter type-id='410d6e7a' name='args'/>
      <parameter type-id='b59d7dce' name='arg_count'/>
      <parameter type-id='977296f5' name='scratch'/>
      <parameter type-id='9b16d75c' name='wait_count'/>
      <parameter type-id='cdba83c2' name='wait_list'/>
      <parameter type-id='ecc6a9f5' name='event'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_plan_scratch_bytes' mangled-name='oclk_plan_scratch_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_plan_scratch_bytes'>
      <parameter type-id='2fa5de63' name='plan'/>
      <return type-id='b59d7dce'/>
    </function-decl>
    <function-decl name='oclk_plan_setting' mangled-name='oclk_plan_setting' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_plan_setting'>
      <parameter type-id='2fa5de63' name='plan'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='oclk_plan_origin' mangled-name='oclk_plan_origin' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_plan_origin'>
      <parameter type-id='2fa5de63' name='plan'/>
      <return type-id='549cd2ba'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='../liboclk/runtime/shipped.c' language='LANG_C11'>
    <function-decl name='oclk_cache_load' mangled-name='oclk_cache_load' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_cache_load'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='80f4b756' name='path'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_cache_load_memory' mangled-name='oclk_cache_load_memory' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_cache_load_memory'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='eaa32e2f' name='bytes'/>
      <parameter type-id='b59d7dce' name='length'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_cache_check' mangled-name='oclk_cache_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_cache_check'>
      <parameter type-id='001e4660' name='context'/>
      <parameter type-id='8e74a9f3' name='error'/>
      <return type-id='9e27ecda'/>
    </function-decl>
    <function-decl name='oclk_cache_save_programs' mangled-name='oclk_cache_save_programs' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='oclk_cache_save_programs'>
      <parameter type-id='001e4660' name='context'/>
      <return type-id='48b5725f'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
