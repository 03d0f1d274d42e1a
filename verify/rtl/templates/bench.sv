// Ibex in its default, "small" configuration, with a memory that answers in the next cycle.
module bench (
    input logic clock,
    input logic running,
    input logic [31:0] boot,
    output logic fetches,
    output logic [31:0] fetch_address,
    input logic fetched,
    input logic [31:0] instruction,
    output logic accesses,
    output logic writes,
    output logic [3:0] bytes,
    output logic [31:0] address,
    input logic accessed,
    input logic [31:0] read_bus,
    output logic [31:0] pc,
    // In the order of SIGNALS in bench.py.
    output logic [31:0] signals[7]
);
  ibex_top core (
      .clk_i(clock), .rst_ni(running), .scan_rst_ni(1'b1), .boot_addr_i(boot),
      .fetch_enable_i(ibex_pkg::IbexMuBiOn),
      .instr_req_o(fetches), .instr_gnt_i(fetches), .instr_addr_o(fetch_address),
      .instr_rvalid_i(fetched), .instr_rdata_i(instruction),
      .data_req_o(accesses), .data_gnt_i(accesses), .data_we_o(writes), .data_be_o(bytes),
      .data_addr_o(address), .data_wdata_o(signals[6]),
      .data_rvalid_i(accessed), .data_rdata_i(read_bus)
  );
  assign pc = core.u_ibex_core.pc_id;
  assign signals[0] = core.rf_rdata_a_ecc;
  assign signals[1] = core.rf_rdata_b_ecc;
  assign signals[2] = core.u_ibex_core.alu_operand_a_ex;
  assign signals[3] = core.u_ibex_core.alu_operand_b_ex;
  assign signals[4] = core.u_ibex_core.result_ex;
  assign signals[5] = read_bus;
endmodule
