/* What amdgpu tells of a Radeon, with the layouts of the kernel's amdgpu_drm.h. */
#include "kernel_driver.h"

enum {
  ACCEL_WORKING = 0x00,
  HW_IP_INFO = 0x02,
  HW_IP_COUNT = 0x03,
  TIMESTAMP = 0x05,
  FW_VERSION = 0x0e,
  VRAM_USAGE = 0x10,
  GTT_USAGE = 0x11,
  VRAM_GTT = 0x14,
  READ_MMR_REG = 0x15,
  DEV_INFO = 0x16,
  VIS_VRAM_USAGE = 0x17,
  MEMORY = 0x19,
  VIDEO_CAPS = 0x21,
  MAX_IBS = 0x22,
  GPUVM_FAULT = 0x23,
  LAST_QUERY = 0x24,
};
enum { GRAPHICS_BLOCK, COMPUTE_BLOCK };
enum { ME_FIRMWARE = 4, PFP_FIRMWARE = 5, MEC_FIRMWARE = 8 };
enum { GDDR5 = 5, GDDR6 = 9, CONFORMANT_TRUNC_COORD = 8 };
enum {
  MC_ARB_RAMCFG = 0x09d8,
  CC_RB_BACKEND_DISABLE = 0x263d,
  GB_ADDR_CONFIG = 0x263e,
  GB_TILE_MODE0 = 0x2644,
  PA_SC_RASTER_CONFIG = 0xa0d4,
  PA_SC_RASTER_CONFIG_1 = 0xa0d5,
};

/* $BISECT_ENV_VIRTUAL_RADEON holds these in order. They are columns of amd-gpus.tsv. */
static struct {
  uint32_t family, chip_revision, external_revision, shader_engines, arrays_per_engine, render_backends, vgprs;
  uint32_t clock_mhz, memory_mib, memory_mhz, bus_bits, l2_blocks, l2_kib, l3_mib, address_config;
  uint32_t me_firmware, pfp_firmware, mec_firmware, firmware_features;
} radeon;

struct query {
  void *out;
  uint32_t size, name;
  uint32_t subject, count; /* a block, a firmware or the first of some registers */
};
struct block {
  uint32_t major, minor;
  uint64_t capabilities;
  uint32_t start_alignment, size_alignment, rings, discovered_version;
};
struct heap {
  uint64_t size, usable, used, largest_allocation;
};
struct device {
  uint32_t pci_id, chip_revision, external_revision, pci_revision, family, shader_engines, arrays_per_engine, timer_khz;
  uint64_t clock_khz, memory_khz;
  uint32_t units, always_on_mask, unit_masks[4][4], backend_mask, render_backends, contexts, pcie_generation;
  uint64_t flags, first_address, last_address;
  uint32_t address_alignment, fragment_size, page_size, ce_ram_size, memory_type, bus_bits, vce_harvest, double_lds;
  uint32_t unused_buffers[12];
  uint32_t wave_size, vgprs, units_per_array, l2_blocks, gs_table_depth, gs_buffer_depth, gs_waves, pcie_lanes;
  uint32_t always_on_masks[4][4];
  uint64_t first_high_address, last_high_address, tile_steering, disabled_l2_blocks, lowest_clocks[2];
  uint32_t l0_kib, scalar_caches, scalar_data_kib, instruction_kib, l1_kib, l2_kib;
  uint64_t l3_size;
};

/* Before GFX9 the layouts of images are in registers: 32 tile modes, and then 16 macro tile modes. */
static const uint32_t polaris_tile_modes[] = {
    0x00800310, 0x00800b10, 0x00801310, 0x00801b10, 0x00802b10, 0x00802b08, 0x00802b14, 0x00802954,
    0x00000304, 0x02000308, 0x02000310, 0x06000314, 0x06000154, 0x02400308, 0x02400310, 0x02400330,
    0x06400314, 0x06400154, 0x0040030c, 0x0100030c, 0x0100031c, 0x01000334, 0x01000324, 0x01000164,
    0x0040031c, 0x01000320, 0x01000338, 0x02c00308, 0x02c00310, 0x06c00314, 0x06c00154, 0x00000000,
    0x000000e8, 0x000000e8, 0x000000e8, 0x000000e8, 0x000000d4, 0x000000c0, 0x000000c0, 0x00000000,
    0x000000ec, 0x000000e8, 0x000000d4, 0x000000d0, 0x00000080, 0x00000040, 0x00000040, 0x00000000,
};

static uint32_t read_register(uint32_t name) {
  if (name - GB_TILE_MODE0 < sizeof polaris_tile_modes / sizeof *polaris_tile_modes)
    return polaris_tile_modes[name - GB_TILE_MODE0];
  switch (name) {
    case GB_ADDR_CONFIG: return radeon.address_config;
    case CC_RB_BACKEND_DISABLE: return 0;
    /* These too are read only before GFX9, and have the values of Polaris 10. */
    case MC_ARB_RAMCFG: return 0x60a2;
    case PA_SC_RASTER_CONFIG: return 0x16000012;
    case PA_SC_RASTER_CONFIG_1: return 0x2a;
  }
  lacks("the register", name);
}

static bool is_rdna(void) { return gpu.architecture >= 10; }

static void describe_device(struct device *device) {
  uint32_t units_per_array = gpu.cores / radeon.shader_engines / radeon.arrays_per_engine;
  *device = (struct device){
      .pci_id = gpu.pci_id, .pci_revision = gpu.revision, .family = radeon.family,
      .chip_revision = radeon.chip_revision, .external_revision = radeon.external_revision,
      .shader_engines = radeon.shader_engines, .arrays_per_engine = radeon.arrays_per_engine,
      .units = gpu.cores, .units_per_array = units_per_array,
      .wave_size = gpu.narrowest_sub_group, .vgprs = radeon.vgprs,
      .render_backends = radeon.render_backends, .backend_mask = (1u << radeon.render_backends) - 1,
      .timer_khz = TIMESTAMP_HZ / 1000, .clock_khz = radeon.clock_mhz * 1000, .memory_khz = radeon.memory_mhz * 1000,
      .memory_type = is_rdna() ? GDDR6 : GDDR5, .bus_bits = radeon.bus_bits,
      .l2_blocks = radeon.l2_blocks, .l2_kib = radeon.l2_kib, .l3_size = (uint64_t)radeon.l3_mib << 20,
      .first_address = 2 << 20, .last_address = is_rdna() ? 1ull << 47 : (128ull << 30) - (2 << 20),
      .address_alignment = 4096, .page_size = 4096, .fragment_size = 2 << 20,
      .contexts = 8, .gs_waves = 32, .pcie_generation = is_rdna() ? 4 : 3, .pcie_lanes = 16,
  };
  /* The masks have rows for four engines. Further ones go in the spare columns. */
  for (uint32_t engine = 0; engine < radeon.shader_engines; engine++)
    for (uint32_t array = 0; array < radeon.arrays_per_engine; array++)
      device->unit_masks[engine % 4][engine / 4 * radeon.arrays_per_engine + array] = (1u << units_per_array) - 1;
  if (is_rdna()) {
    device->first_high_address = -(1ull << 47), device->last_high_address = -(2ull << 20);
    device->gs_table_depth = 32, device->gs_buffer_depth = 1792;
  }
  if (gpu.architecture == 11) device->flags = CONFORMANT_TRUNC_COORD;
  if (gpu.architecture >= 11) {
    device->l0_kib = 32, device->l1_kib = 256;
    device->scalar_caches = 1, device->scalar_data_kib = 16, device->instruction_kib = 32;
  } else {
    device->ce_ram_size = 32768, device->double_lds = true;
  }
}

/* It has no video and no copy engines. */
static void describe_block(uint32_t type, struct block *block) {
  if (type > COMPUTE_BLOCK) return;
  uint32_t version = is_rdna() ? gpu.architecture << 16 | gpu.release << 8 | gpu.stepping : 0;
  *block = (struct block){gpu.architecture, 0, 0, 32, 32, type == GRAPHICS_BLOCK ? 0x1 : 0xf, version};
}

static uint32_t firmware_version(uint32_t type) {
  switch (type) {
    case ME_FIRMWARE: return radeon.me_firmware;
    case PFP_FIRMWARE: return radeon.pfp_firmware;
    case MEC_FIRMWARE: return radeon.mec_firmware;
  }
  return 0;
}

static struct heap heap(uint64_t size) { return (struct heap){size, size, 0, size / 4 * 3}; }

/* Fills zeroed memory. All of the GPU's memory is visible, as with a resized BAR. */
static int describe(const struct query *query, void *out) {
  uint32_t *words = out;
  uint64_t *sizes = out, video_memory = (uint64_t)radeon.memory_mib << 20;
  struct heap *heaps = out;
  switch (query->name) {
    case ACCEL_WORKING: *words = true; return 0;
    case DEV_INFO: describe_device(out); return 0;
    case HW_IP_INFO: describe_block(query->subject, out); return 0;
    case HW_IP_COUNT: *words = query->subject <= COMPUTE_BLOCK; return 0;
    case FW_VERSION: words[0] = firmware_version(query->subject), words[1] = radeon.firmware_features; return 0;
    case TIMESTAMP: *sizes = timestamp(); return 0;
    case MEMORY: heaps[0] = heaps[1] = heap(video_memory), heaps[2] = heap(MEMORY_SIZE); return 0;
    case VRAM_GTT: sizes[0] = sizes[1] = video_memory, sizes[2] = MEMORY_SIZE; return 0;
    case MAX_IBS: words[GRAPHICS_BLOCK] = 192, words[COMPUTE_BLOCK] = 124; return 0;
    case READ_MMR_REG:
      for (uint32_t i = 0; i < query->count; i++) words[i] = read_register(query->subject + i);
      return 0;
    case VRAM_USAGE:
    case VIS_VRAM_USAGE: *sizes = memory_used(); return 0;
    case GTT_USAGE:
    case VIDEO_CAPS:
    case GPUVM_FAULT: return 0;
  }
  if (query->name <= LAST_QUERY) lacks("the query", query->name);
  return -EINVAL;
}

int amdgpu_info(void *argument) {
  const struct query *query = argument;
  uint64_t out[128] = {0};
  if (!radeon.family) read_numbers("BISECT_ENV_VIRTUAL_RADEON", (uint32_t *)&radeon, sizeof radeon / sizeof(uint32_t));
  int result = describe(query, out);
  if (!result) memcpy(query->out, out, query->size < sizeof out ? query->size : sizeof out);
  return result;
}
